"""What the probes share: each answers a list of jobs, and a job that raises is answered with its error."""

import json
import sys
from pathlib import Path


def serve(answer):
    answers = []
    for job in json.loads(Path(sys.argv[1]).read_text()):
        try:
            answers.append({"ok": True} | answer(job))
        except (Exception, SystemExit) as error:
            answers.append({"ok": False, "error": f"{type(error).__name__}: {error}"[:600]})
    Path(sys.argv[2]).write_text(json.dumps(answers, default=str))
