"""A Spark session's time zone, which Java names, under a name that Arrow and Polars know."""

import re

from steadycast.core.time.moments import offset_of, zone_at_offset

_OFFSET = re.compile(
    r"(?:GMT|UTC|UT)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d?))?(?::?00)?"
)
# Java's ZoneId.SHORT_IDS, but for those that are standard names too.
_SHORT = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
    "UT": "UTC",
    "Z": "UTC",
}


def standard_zone(zone: str) -> str:
    """Return the standard name. Java's GMT+8 is east of Greenwich, and the standard one's west.

    >>> standard_zone("GMT+8"), standard_zone("PST"), standard_zone("Europe/Rome")
    ('Etc/GMT-8', 'America/Los_Angeles', 'Europe/Rome')
    """
    if offset := _OFFSET.fullmatch(zone):
        hours, minutes = int(offset["hours"]), int(offset["minutes"] or 0)
        return zone_at_offset(offset_of(f"{offset['sign']}{hours:02}:{minutes:02}"))
    return _SHORT.get(zone, zone)
