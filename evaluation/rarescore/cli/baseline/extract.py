"""`rarescore baseline extract`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from rarescore.cli import options
from rarescore.cli.baseline import models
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
        "--batch-size",
        type=options.count,
        metavar="N",
        help="default: 8 to 64 frames, by device",
    )
    models.add_model(parser, "default: half precision on a CUDA GPU, and else float32")


def run(arguments: Namespace) -> None:
    """Extract what is not there yet."""
    from rarescore.baseline import backbones, devices, extraction, features, footage

    clip, stills = arguments.clip, None
    if not clip and (arguments.clip_frames or arguments.clip_stride):
        raise UsageError("--clip-frames and --clip-stride need --clip.")
    with blame(UsageError):
        if arguments.stills:
            stills, found = footage.find_stills(arguments.inputs)
        else:
            found = footage.find_videos(arguments.inputs, arguments.numbering == "name")
    shard = devices.Shard.from_environment()
    length, stride = (arguments.clip_frames or 4, arguments.clip_stride or 2) if clip else (1, 1)
    flip = clip if arguments.flip is None else arguments.flip
    device = devices.choose_device(arguments.device, shard.local_rank)
    out, on_cuda = arguments.out, device.type == "cuda"
    # A folder that is resumed keeps what made its features.
    if old := extraction.earlier_manifest(out):
        preprocessing, precision = old.origin.preprocessing, old.origin.precision
    else:
        preprocessing = "model"
        precision = devices.fastest_precision(device) if on_cuda else "float32"
    source = models.source_of(arguments, arguments.model, arguments.size, preprocessing)
    backbone = backbones.open_backbone(source, device, length, stride)
    extractor = backbones.Extractor(backbone, flip, arguments.precision or precision)
    manifest = features.Manifest(
        format_version=2,
        origin=extractor.origin,
        numbering=arguments.numbering,
        files=sorted(each.name for each in found),
        stills=stills,
    )
    batch_size = arguments.batch_size or max(1, devices.usual_batch(device) // length)
    new, done = extraction.extract(
        found, manifest, extractor, out, batch_size, arguments.workers, shard
    )

    def amount(part: list[footage.Footage]) -> int:
        return sum(len(f.source) if stills and not isinstance(f.source, Path) else 1 for f in part)

    what = counted(amount(new), "image" if stills else "video")
    earlier = f"; {amount(done):,} done earlier" if done else ""
    print(printable(f"{shard.title}Extracted {what} into {out}, on {device}{earlier}."))
