"""Old names, until the report has switched."""

from steadycast.evaluation.scores import covered as covered
from steadycast.evaluation.scores import versus as versus
