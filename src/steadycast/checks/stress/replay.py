"""Old names, until the report has switched."""

from steadycast.checks.stress.shaking import Shocking as Shocking
