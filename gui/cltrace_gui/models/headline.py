"""The sentences above all panes: the verdict, and the likeliest cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cltrace.checks import Finding
from cltrace.checks.coverage import omissions
from cltrace.compare import Comparison, Divergence
from cltrace.compare.headline import headline as sentences_of
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.text import counted
from cltrace_gui.models.call_filter import site_text
from cltrace_gui.models.call_text import TONES, failure
from cltrace_gui.models.markup import BREAK, Html, Part, call_link, joined, link, styled, tag, with_links

_LONGEST = 300


class Headline(NamedTuple):
    tone: str
    text: Html


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else line[: line.rfind(". ", _LONGEST // 2, _LONGEST) + 1 or _LONGEST] + " …"


def _lead(tone: str, words: str) -> Html:
    return tag("b", styled(tone, words))


def _led(tone: str, sentence: str, trace: Trace) -> Html:
    """A sentence with the word before its colon in bold."""
    word, _, rest = sentence.partition(":")
    return joined([_lead(tone, f"{word}:"), " ", with_links(_clipped(rest), trace)])


def _device(device: Device | None) -> Html:
    """With its platform, since two drivers may give one processor the same name."""
    if not device:
        return styled("dim", "no device")
    platform = f" ({device.platform})" if device.platform not in device.name else ""
    return joined([link("pane:Devices", _clipped(device.name)), styled("dim", platform[:_LONGEST])])


def _verdict(comparison: Comparison, selected: Divergence | None) -> Headline:
    shown, sentences = selected or comparison.first, sentences_of(comparison)
    changed = joined([_led("warn", sentences.changed, comparison.a), BREAK]) if sentences.changed else None
    if shown and shown is not comparison.refused_edit:
        site = f" ({site_text(shown.call)})" if shown.call.site else ""
        lead = _lead("bad", "Diverged" if shown is comparison.first else "Also diverged")
        where = with_links(" at " + _clipped(f"{shown.where}{site}: {shown.message}."), shown.call)
        return Headline("bad", joined([changed, lead, tag("b", where)]))
    tone = "good" if comparison.verdict == "match" else "warn"
    excused = with_links(_clipped(sentences.excused), comparison.a)
    return Headline(tone, joined([changed, _led(tone, sentences.verdict, comparison.a), " ", excused]))


def _circumstances(comparison: Comparison) -> Html:
    ours, theirs = (trace.devices[0] if trace.devices else None for trace in (comparison.a, comparison.b))
    replay = comparison.b.header.get("replay", {})
    words = (
        ("Recorded on ", ", replayed on ")
        if comparison.names != ("A", "B")
        else (f"A is {comparison.a.path.name} on ", f", B is {comparison.b.path.name} on ")
    )
    parts: list[Part] = []
    for lead, device in zip(words, (ours, theirs), strict=True):
        parts += [styled("dim", lead), _device(device)]
    if replay.get("adaptations"):
        parts += [styled("dim", ", with "), link("pane:Devices", counted(len(replay["adaptations"]), "adaptation"))]
    if comparison.changes:
        parts += [styled("dim", ", with "), link("pane:Devices", counted(len(comparison.changes), "other change"))]
    edits = (
        joined([_lead("warn", " Edited: "), _clipped("; ".join(replay["edits"])) + "."])
        if replay.get("edits")
        else None
    )
    return joined([*parts, styled("dim", "."), edits])


def _cause(findings: Sequence[Finding], below_verdict: bool) -> Html | None:
    """The first finding that is no note. A verdict above it has told of the divergence already."""
    grave = [each for each in findings if each.severity != "note" and not (below_verdict and each.kind == "divergence")]
    if any(each.kind == "divergence" for each in findings):  # a limit that the driver let pass is not its cause
        grave = [each for each in grave if not each.tolerated]
    if not grave:
        return None
    top = grave[0]
    site = f" ({site_text(top.call)})" if top.call and top.call.site else ""
    more = f"How to fix it, and {len(findings) - 1} more" if len(findings) > 1 else "How to fix it"
    return joined(
        [
            _lead(TONES[top.severity], f"{top.severity.capitalize()}, {top.kind}"),
            joined([" at ", call_link(top.call.index), site]) if top.call else None,
            ": ",
            with_links(_clipped(top.message), top.call),
            " ",
            tag("nobr", link("pane:Findings", more)),
        ]
    )


def _ending(trace: Trace) -> Html | None:
    ended, failed = trace.ended, trace.calls.failed
    if ended.signal:
        running = (
            joined([" while ", call_link(ended.in_flight[0].index), " was unfinished"]) if ended.in_flight else None
        )
        return joined([_lead("bad", f"The program was killed by {_clipped(ended.signal)}"), running, "."])
    if failed.any():
        call = trace.calls[int(failed.argmax())]
        lead = _lead("bad", f"{counted(int(failed.sum()), 'call')} failed.")
        return joined([lead, " The first is ", call_link(call.index), f", {call.name}: {failure(call)}."])
    return None


def headline(
    trace: Trace, comparison: Comparison | None, selected: Divergence | None, findings: Sequence[Finding] | None
) -> Headline:
    """`findings` is None until the checks are done."""
    cause = _cause(findings or (), comparison is not None)
    if comparison:
        tone, verdict = _verdict(comparison, selected)
        return Headline(
            "warn" if cause and tone == "good" else tone, joined([verdict, cause, _circumstances(comparison)], BREAK)
        )
    if cause and findings:
        return Headline("bad" if findings[0].severity == "error" else "warn", cause)
    if ending := _ending(trace):
        return Headline("bad", ending)
    device = joined([" on ", _device(trace.devices[0])]) if trace.devices else None
    launches = counted(int(trace.calls.mask("launch").sum()), "launch", "launches")
    checked = "" if findings is None else "The checks found no fault in the trace itself. "
    if findings:
        checked = joined(
            [checked.removesuffix(". "), ", only ", link("pane:Findings", counted(len(findings), "note")), ". "]
        )
    left_out = omissions(trace) if findings is not None else []
    if left_out:
        lead = _lead("warn", "The checks are incomplete:")
        checked = joined([lead, " ", link("pane:Findings", _clipped(left_out[0].message)), ". "])
    advice = joined([" ", checked, "Press Replay to see whether a device gets other results."])
    return Headline(
        "warn" if left_out else "accent",
        joined([tag("b", f"{counted(len(trace.calls), 'call')} with {launches}"), device, ".", advice]),
    )


def damage_text(traces: Sequence[Trace]) -> str:
    return " ".join(
        _clipped(f"{trace.path.name} is damaged, and is shown as far as it goes: {trace.damage[0]}.")
        for trace in traces
        if trace.damage
    )
