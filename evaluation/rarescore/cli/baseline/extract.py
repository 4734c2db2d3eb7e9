"""`rarescore baseline extract`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from rarescore.cli import options
from rarescore.display import counted, printable
from rarescore.errors import UsageError, blame


def add_arguments(parser: ArgumentParser) -> None:
    """Footage, a model and a folder."""
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="videos or frame folders, or a folder of them; with --stills, a folder of images",
    )
    parser.add_argument(
        "--model",
        required=True,
        help="a timm or transformers model, by hub name or folder, or a TimeSformer checkpoint",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", required=True, help="a new folder, or one to resume"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--clip", action="store_true", help="the model takes clips, not frames")
    kind.add_argument("--stills", action="store_true", help="the images are not frames of a video")
    parser.add_argument("--clip-frames", type=options.count, metavar="N", help="default 4")
    parser.add_argument("--clip-stride", type=options.count, metavar="N", help="default 2")
    parser.add_argument(
        "--flip",
        action=BooleanOptionalAction,
        help="also keep the features of mirrored frames (default: for clips)",
    )
    parser.add_argument(
        "--numbering",
        choices=["name", "position"],
        default="name",
        help="a frame's number is the last in its file name (default), or its position from 0",
    )
    parser.add_argument(
        "--batch-size", type=options.count, default=32, metavar="N", help="default 32"
    )


def run(arguments: Namespace) -> None:
    """Extract what is not there yet."""
    from rarescore.baseline import backbones, extraction, features, footage, heads

    clip, stills = arguments.clip, None
    if not clip and (arguments.clip_frames or arguments.clip_stride):
        raise UsageError("--clip-frames and --clip-stride need --clip.")
    with blame(UsageError):
        if arguments.stills:
            stills, found = footage.find_stills(arguments.inputs)
        else:
            found = footage.find_videos(arguments.inputs, arguments.numbering == "name")
    shard = extraction.Shard.from_environment()
    length, stride = (arguments.clip_frames or 4, arguments.clip_stride or 2) if clip else (1, 1)
    flip = clip if arguments.flip is None else arguments.flip
    device = heads.choose_device(arguments.device, shard.local_rank)
    extractor = backbones.Extractor(arguments.model, length, stride, flip, device)
    manifest = features.Manifest(
        format_version=1,
        origin=extractor.origin,
        numbering=arguments.numbering,
        files=sorted(each.name for each in found),
        stills=stills,
    )
    out = arguments.out
    new, old = extraction.extract(found, manifest, extractor, out, arguments.batch_size, shard)
    what = counted(new, "batch", "batches") if stills else counted(new, "video")
    what += f" of the {counted(len(stills), 'image')}" if stills else ""
    process = f"Process {shard.rank + 1} of {shard.size}: " if shard.size > 1 else ""
    earlier = f"; {old:,} done earlier" if old else ""
    print(printable(f"{process}Extracted {what} into {out}, on {device}{earlier}."))
