"""Giving a schedule or a sensor a past, so that no test has to start the daemon in time for a tick."""

import time

from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteInstigatorOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler import instigation as states

EIGHT_DAYS = 8 * 86_400


def _origin(location, name):
    return RemoteInstigatorOrigin(
        RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "__repository__"), name
    )


def missed_last_monday(instance, location, schedule):
    """The daemon then makes that tick at once."""
    since = states.ScheduleInstigatorData("0 6 * * 1", start_timestamp=time.time() - EIGHT_DAYS)
    kind, status = states.InstigatorType.SCHEDULE, states.InstigatorStatus.RUNNING
    instance.add_instigator_state(states.InstigatorState(_origin(location, schedule), kind, status, since))


def stop_sensor(instance, location, sensor):
    kind, status = states.InstigatorType.SENSOR, states.InstigatorStatus.STOPPED
    instance.add_instigator_state(states.InstigatorState(_origin(location, sensor), kind, status))
