# A RayJob for KubeRay 1.6 or later, which adds GPU workers as trials need them.
#   kubectl apply -f kuberay.yaml
# It needs:
# - YOUR_IMAGE, with bash, nmt-study and ray[default]
# - a volume claim `corpus` that holds cluster.yaml and its corpus
# - YOUR_BUCKET, and a secret `s3-credentials` with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and
#   AWS_DEFAULT_REGION
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: study
spec:
  # If pods may live only so long, put `timeout 23h` first, with ten minutes or more to spare.
  # Do not use activeDeadlineSeconds, after which KubeRay does not retry.
  entrypoint: >-
    study run /corpus/cluster.yaml --address auto --store s3://YOUR_BUCKET/runs
    --reports /tmp/reports --set resources.autoscale=true
  backoffLimit: 10                      # each retry starts a new cluster, and resumes the study
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"                # that of the image
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}   # it runs the driver, and no trials
      template:
        spec:
          containers:
            - name: head
              image: YOUR_IMAGE
              env: [{name: RAY_USAGE_STATS_ENABLED, value: "0"}]
              envFrom: [{secretRef: {name: s3-credentials}}]
              resources:
                requests: {cpu: "4", memory: 32Gi}
                limits: {cpu: "4", memory: 32Gi}
              volumeMounts: [{name: corpus, mountPath: /corpus}]
          volumes: [{name: corpus, persistentVolumeClaim: {claimName: corpus}}]
    workerGroupSpecs:
      - groupName: gpus
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                envFrom: [{secretRef: {name: s3-credentials}}]
                resources:
                  requests: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
