"""A cluster of one node, gpu1, in a container."""

# Slurm resolves no address, not even a numeric one, on a host whose only one is 127.0.0.1.
SLURM = """
    ip address add 127.0.0.2/8 dev lo
    printf '%s\\n' ClusterName=lab 'SlurmctldHost=gpu1(127.0.0.1)' SlurmUser=slurm ProctrackType=proctrack/linuxproc \\
        StateSaveLocation=/var/lib/slurm/slurmctld SlurmdSpoolDir=/var/lib/slurm/slurmd SlurmdParameters=config_overrides \\
        'NodeName=gpu1 NodeAddr=127.0.0.1' 'PartitionName=all Nodes=gpu1 Default=YES' >/etc/slurm/slurm.conf
    systemctl restart munge slurmctld slurmd
    timeout 60 sh -c 'until sinfo --noheader --format %T | grep -qx idle; do sleep 1; done'
"""
STATE = "sinfo --noheader --format '%T %E'"
