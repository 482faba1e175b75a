"""`dldenoise classify`: fit, apply and evaluate a dictionary classifier."""

from dldenoise.cli.classify import evaluate, fit, predict
from dldenoise.cli.options import Group

command = Group(
    "classify",
    commands=[fit.command, predict.command, evaluate.command],
    help="Classify images or vectors by their sparse codes over learned atoms.",
    epilog="""
        dldenoise classify fit faces/ -o model.npz
        dldenoise classify predict model.npz stranger.png
        dldenoise classify evaluate faces/ --splits 10
    """,
)
