import pytest

from lab.containers import Fleet
from support.playbooks import play


class Lab(Fleet):
    def site(self, *options, **variables):
        return play("site.yml", self.inventory, options=options, **variables)

    def state(self, name):
        """A digest of every file that provisioning could touch."""
        return self.shell(
            name,
            "find /etc /opt /usr /var/lib/dpkg /var/lib/apt /sys /lab -not -path '/sys/fs/*' -printf '%p %C@\\n' | sort | sha256sum",
        )


@pytest.fixture
def lab(request):
    fleet = Lab(f"tests-{getattr(request.config, 'workerinput', {}).get('workerid', 'alone')}")
    yield fleet
    fleet.remove()
