# `kubectl apply -f infra/rayjob.yaml` runs the pipeline on a cluster of its own. Needs KubeRay 1.6 or later.
# The service accounts must be bound to the roles that infra/bucket-policy.json names.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: grbray
spec:
  entrypoint: python /opt/grbray/jobs/pipeline.py --out s3://my-grbray-bucket/paper
  backoffLimit: 3  # each retry resumes from what is in the bucket
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"  # it runs drivers only
      template:
        spec:
          serviceAccountName: grbray-head
          containers:
            - name: head
              image: 000000000000.dkr.ecr.eu-west-1.amazonaws.com/grbray:cpu
              env:
                # Ray does not tell a job what the cluster can scale to. Keep this in step with the groups below.
                - name: GRBRAY_NODE_TYPES
                  value: |
                    cpu: {resources: {CPU: 15}, max_workers: 92}
                    gpu: {resources: {CPU: 7, GPU: 1}, max_workers: 8}
              resources:
                limits: {cpu: "3", memory: 12Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 92
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: grbray-worker
            containers:
              - name: worker
                image: 000000000000.dkr.ecr.eu-west-1.amazonaws.com/grbray:cpu
                resources:
                  limits: {cpu: "15", memory: 52Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: grbray-worker
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: 000000000000.dkr.ecr.eu-west-1.amazonaws.com/grbray:gpu
                resources:
                  limits: {cpu: "7", memory: 26Gi, nvidia.com/gpu: "1"}
