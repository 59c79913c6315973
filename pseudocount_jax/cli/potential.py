"""`pseudocount potential`."""

from typing import Any

from pseudocount_jax._common.messages import say
from pseudocount_jax._common.settings import settings_of_class
from pseudocount_jax.cli.flags import add_command, add_settings
from pseudocount_jax.report import decide
from pseudocount_jax.report.decisions.decision import loss_text
from pseudocount_jax.report.decisions.settings import USUAL_NAMES, DecisionSettings
from pseudocount_jax.report.text import plain_table

_HEADINGS = ["arm", "trials", "estimate", "95% from", "to", "chance of being best", "expected loss"]


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "potential",
        _run,
        help="say from the log of an A/B test whether it may stop",
        description="Reads a row for each trial (arm,reward), or each arm's totals"
        " (arm,trials,successes or arm,trials,mean,std). Prints each arm's chance of being best and"
        " its expected loss, and says whether the risk of stopping is below the tolerance.",
        epilog="These names of columns are known. "
        + " ".join(f"For the {role}: {names}." for role, names in USUAL_NAMES.items()),
    )
    parser.add_argument("log", metavar="CSV", help="the log")
    parser.add_argument("--out", default="figures", help="where the figures go (figures)")
    add_settings(parser, settings_of_class(DecisionSettings))


def _run(log: str, out: str, **settings: Any) -> None:
    decision = decide(log, out=out, **settings)
    arms = decision.arms
    # Enough digits to tell the ends of the narrowest interval apart.
    ratio = arms.estimate.abs().max() / (arms.high - arms.low).min()
    digits = min(max(4, len(f"{ratio:.0f}") + 2), 15)
    shown = arms.assign(
        arm=[name if name.isprintable() else repr(name) for name in arms.arm],
        **arms[["estimate", "low", "high"]].map(lambda value: f"{value:.{digits}g}"),
        probability_best=arms.probability_best.map("{:.4f}".format),
        expected_loss=[loss_text(loss, decision.potential) for loss in arms.expected_loss],
    )
    print(decision.reading, end="\n\n")
    print(plain_table(shown.set_axis(_HEADINGS, axis=1)), end="\n\n")
    say(
        f"The exploration potential is {decision.potential:.3g}, and MinEP would try"
        f" {decision.next_arm!r} next.",
        *decision.notes,
        f"The tables and figures are in {out}",
        "",
        decision.verdict,
    )
