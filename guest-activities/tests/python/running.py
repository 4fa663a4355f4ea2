"""Runs a test's own function as a workflow."""

import itertools
import json
import unittest

from windlass_guest import _body, _simulation, _workflows, workflow
from windlass_guest.testing import Host, Run

_numbers = itertools.count()


def run(function, input=None, **options):
    return Run(workflow(name=f"test-{next(_numbers)}")(function), input, **{"component": "app"} | options)


def done(step, output=None):
    return {"is": "done", "step": step, "output": output}


class Talk:
    """Speaks the protocol with a body, for what depends on how news is grouped into rounds."""

    def __init__(self, function, input=None, **start):
        self.body = _simulation.kept(_body.Body({"main": _workflows.Workflow("main", function, None, {})}))
        self.first = self({"is": "start", "component": "app", "workflow": "main", "id": "one", "input": input} | start)

    def __call__(self, *news):
        return json.loads(self.body.round(json.dumps(news)))


class WorkflowTest(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Host())
