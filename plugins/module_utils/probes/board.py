"""SMBIOS and the BMC. Both take root."""

from __future__ import annotations

from ..facts.board import Sensor, Smbios
from ..host.base import Gap, Host
from ..parsers import ipmi, smbios

DMI = "/sys/firmware/dmi"


def probe_smbios(host: Host) -> Smbios:
    entries = sorted(host.names(f"{DMI}/entries"), key=lambda name: (len(name), name))
    table = host.read(f"{DMI}/tables/DMI") or b"".join(
        host.read(f"{DMI}/entries/{name}/raw") or b"" for name in entries
    )
    if table:
        return smbios.parse(table)
    from ..parsers import dmidecode

    if decoded := dmidecode.parse(host.run("dmidecode").out):
        return decoded[0]
    raise Gap("the SMBIOS table can't be read")


def has_bmc(host: Host) -> bool:
    return bool(host.names("/sys/class/ipmi")) or host.exists("/dev/ipmi0")


def probe_sensors(host: Host) -> tuple[Sensor, ...]:
    if not has_bmc(host):
        return ()
    ran = host.run("ipmitool", "sensor")
    sensors = ipmi.parse(ran.out)
    if not (ran.ok and sensors):
        raise Gap(f"ipmitool: {'it lists no sensor' if ran.ok else ran.complaint}")
    return sensors
