# For KubeRay 1.6 or later: kubectl apply -f rayjob.yaml
# It needs an image with qsteer (FROM rayproject/ray:2.61.0-py311-cpu, then pip install the wheel),
# and a secret `s3` with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_ENDPOINT_URL.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: qsteer-dqmp
spec:
  entrypoint: qsteer run dqmp samples=1000000 seeds=10 workers=32 --out s3://BUCKET/dqmp
  backoffLimit: 2  # Each new try resumes the run.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # It runs only the driver.
      template:
        spec:
          containers:
            - &node
              name: ray
              image: REGISTRY/qsteer:0.2.0
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: nowhere}
              envFrom:
                - secretRef: {name: s3}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - <<: *node
                resources:
                  limits: {cpu: "8", memory: 16Gi}
