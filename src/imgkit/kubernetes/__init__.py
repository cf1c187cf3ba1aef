"""What Kubernetes' files say: the pod that a workload gives a container, and the nodes of a cluster."""
