"""Holds what we read from a job file, and what we write into one, against what its framework resolves."""

import dataclasses

# What a study means where it is silent, for the probes' tiny model.
UNSTATED = {
    "compile.enabled": False,
    "compile.backend": "inductor",
    "compile.mode": "default",
    "compile.fullgraph": False,
    "compile.scope": "model",
    "precision.weights": "bfloat16",
    "attention.implementation": "sdpa",
    "training.activation_checkpointing": False,
    "workload.accumulation": 1,
    "workload.pad_to_multiple_of": 1,
    "workload.adapter.dropout": 0,
    "workload.adapter.use_rslora": False,
}
# The fields that hold other keys, and that are known by those.
SECTIONS = {"dynamo_config": "{backend: eager}", "model_init_kwargs": "{dtype: auto}"}
OFF = {"compile": {"enabled": False}, "precision": {"autocast": None}, "training": {"activation_checkpointing": False}}


def flattened(tree, prefix=""):
    flat = {}
    for key, value in tree.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def differences(ours, theirs):
    """The keys of theirs for which we have another value, each with both."""

    def meant(key):
        value = UNSTATED.get(key) if ours.get(key) is None else ours[key]
        return "unfused" if key == "training.optimizer" and value in ("foreach", "for_loop") else value

    return {key: {"ours": meant(key), "theirs": value} for key, value in theirs.items() if meant(key) != value}


def baseline(cli, file, *options):
    """The settings and the workload of the study that a job file gives, and its adapter."""
    status, imported = cli.json("import", file, *options)
    assert status == 0, imported
    study = imported["study"]
    flat = flattened(study["candidates"][study["baseline"]] | {"workload": study["workload"]})
    return flat, study["workload"].get("adapter")


@dataclasses.dataclass
class Framework:
    """A case is YAML with `; ` between its lines. The lines of `base` are added where it lacks their keys."""

    cli: object
    probe: object
    target: str
    version: str
    base: str
    options: tuple = ()

    def text(self, case):
        lines = case.split("; ")
        keys = {line.partition(":")[0] for line in lines}
        return "\n".join([line for line in self.base.split("; ") if line.partition(":")[0] not in keys] + lines) + "\n"

    def ask(self, jobs):
        return self.probe(self.target, self.version, jobs, AXOLOTL_DO_NOT_TRACK="1", HF_DATASETS_OFFLINE="1")

    def validate(self, file):
        return self.cli.json("validate", file, "--target", self.target)[1]

    def misread(self, valid, invalid):
        """The cases for which our verdict or our study is not the framework's."""
        cases, jobs, ours = [*valid, *invalid], [], []
        for index, case in enumerate(cases):
            file = self.cli.write(f"{index}.yaml", self.text(case)).name
            verdict = self.validate(file)
            errors = [one["message"] for one in verdict["diagnostics"] if one["severity"] == "error"]
            study, adapter = ({}, None) if errors else baseline(self.cli, file, "--target", self.target, *self.options)
            ours.append((errors, study))
            jobs.append({"file": file, "adapter": adapter})
        found = []
        for case, (errors, study), theirs in zip(cases, ours, self.ask(jobs), strict=True):
            if theirs["ok"] != (case in valid):  # or a broken probe would agree with every refusal
                found.append(f"{case} -> the test expects otherwise: {theirs.get('error', 'accepted')}")
            elif theirs["ok"] == bool(errors):
                found.append(f"{case} -> ours: {errors or 'accepted'}, theirs: {theirs.get('error', 'accepted')}")
            elif theirs["ok"] and (
                other := differences(study | {"trainable": theirs.get("described")}, theirs["resolved"])
            ):
                found.append(f"{case} -> {other}")
        return "\n".join(found)

    def export(self, settings, case, file):
        """Exports into the case's file, or, if it is None, to a new one that is then merged with the base."""
        self.cli.write("settings.json", settings)
        if case is not None:
            self.cli.write(file, self.text(case))
        place = ["-o" if case is None else "--into", file]
        status, report = self.cli.json("export", "settings.json", "--target", self.target, *place)
        assert status == 0, (settings, case, report)
        if case is None:
            self.cli.write(file, self.text("; ".join(report["text"].splitlines())))
        return report

    def miswritten(self, exports):
        """The exports after which the framework has not what was asked for, or not what we report."""
        reports = [self.export(*export, f"{index}.yaml") for index, export in enumerate(exports)]
        answers = self.ask([{"file": f"{index}.yaml"} for index in range(len(exports))])
        found = []
        for (settings, case), report, theirs in zip(exports, reports, answers, strict=True):
            if not theirs["ok"]:
                found.append(f"{settings} into {case} -> {theirs['error']}")
                continue
            claimed = {one["key"]: one["value"] for one in report["outcomes"] if one["status"] in ("written", "kept")}
            for ours in (flattened(settings), claimed):
                resolved = {key: value for key, value in theirs["resolved"].items() if key in ours}
                if other := differences(ours, resolved):
                    found.append(f"{settings} into {case} -> {other}")
                    break
        return "\n".join(found)

    def unknown_fields(self):
        """The fields that the framework declares, and that we do not know."""
        (theirs,) = self.ask([{"fields": True}])
        assert len(theirs["fields"]) > 20
        unknown = []
        for field in [*theirs["fields"], "no_such_field"]:
            value = SECTIONS.get(field, "true")
            verdict = self.validate(self.cli.write("job.yaml", self.text(f"{field}: {value}")))
            refused = any(one["code"] == "unknown_key" for one in verdict["diagnostics"])
            if refused or any("does not know" in one["why"] for one in verdict["unmodelled"]):
                unknown.append(field)
        assert unknown.pop() == "no_such_field"
        return unknown
