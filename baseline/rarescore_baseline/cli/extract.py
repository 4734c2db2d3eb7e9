"""`rarescore baseline extract`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from rarescore_baseline.cli import models
from rarescore_baseline.scorer import counted, printable, whole_number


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
    parser.add_argument("--clip-frames", type=whole_number, metavar="N", help="default 4")
    parser.add_argument("--clip-stride", type=whole_number, metavar="N", help="default 2")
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
        type=whole_number,
        metavar="N",
        help="default: 8 to 64 frames, by device",
    )
    models.add_model(parser, "default: half precision on a CUDA GPU, and else float32")


def run(arguments: Namespace) -> None:
    """Extract what is not there yet."""
    from rarescore_baseline.extraction import ExtractRequest, extract

    request = ExtractRequest(
        inputs=arguments.inputs,
        stills=arguments.stills,
        numbering=arguments.numbering,
        model=arguments.model,
        size=arguments.size,
        options=models.model_options(arguments),
        clip=arguments.clip,
        clip_frames=arguments.clip_frames,
        clip_stride=arguments.clip_stride,
        flip=arguments.flip,
        batch_size=arguments.batch_size,
        out=arguments.out,
    )
    done = extract(request)
    what = counted(done.new, "image" if request.stills else "video")
    earlier = f"; {done.earlier:,} done earlier" if done.earlier else ""
    text = f"Extracted {what} into {request.out}, on {done.device}{earlier}."
    print(printable(done.shard.title + text))
