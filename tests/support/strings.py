"""A trace whose sender chose its text with care."""

from support.forging import Forgery


def with_every_string(text, path, output):
    forgery = Forgery(path)
    for _, _, facts in forgery.items("objects"):
        for holder in facts, facts.get("properties"), facts.get("platform"):
            for key in "name", "label", "kernel_name", "options", "vendor", "driver_version":
                if isinstance(holder, dict) and key in holder:
                    holder[key] = text
        for parameter in facts.get("parameters", ()):
            parameter[0] = text
        if "logs" in facts:
            facts["logs"] = [[device, text] for device, _ in facts["logs"]]
    for _, stack in forgery.items("stacks"):
        for frame in stack:
            frame[0], frame[2], frame[5] = text, text, [text] * len(frame[5])
    forgery.records[-1].update(threads=[[0, text]], regions=[[text, 0, 99]], gaps=[[5, text, text]])
    forgery.records[-1].setdefault("header", []).append({"ended": {"exit": 1, "traceback": text}})
    return forgery.write(output)
