"""What the guest's storage tests share."""

FILL = "head -c 8M /dev/urandom >{0}/sample; sha256sum {0}/sample >>/root/sums; sync"
INTACT = "echo 3 >/proc/sys/vm/drop_caches; sha256sum --check --quiet /root/sums"


def pair(name, first, **keys):
    return {"name": name, "disks": {"serial": [f"LAB000{first}", f"LAB000{first + 1}"]}, "mount": f"/{name}", **keys}
