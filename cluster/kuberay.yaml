# For KubeRay 1.5.1 or later. Push the image of cluster/Dockerfile, put its name below, and store your keys:
#   kubectl create secret generic nova-keys --from-literal=OPENAI_API_KEY=...
# Then: kubectl apply -f kuberay.yaml && kubectl port-forward service/nova-head-svc 8265
# RAY_AUTH_TOKEN is the auth_token of the secret `nova`, which KubeRay creates.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: nova-home}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: nova}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
  headGroupSpec:
    rayStartParams: {dashboard-host: 0.0.0.0}
    template:
      spec:
        securityContext: {fsGroup: 1000}
        containers:
          - name: head
            image: &image nova-ray:latest
            envFrom: [{secretRef: {name: nova-keys}}]  # no other group gets them
            resources: {limits: {cpu: "2", memory: 8Gi}}
            volumeMounts: [{name: home, mountPath: /data}]
        volumes: [{name: home, persistentVolumeClaim: {claimName: nova-home}}]
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 1  # agents reserve no CPU, so only your own steps make this group grow
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: *image
              resources: {limits: {cpu: "2", memory: 4Gi}}
    - groupName: sandboxes
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams:
        num-cpus: "0"
        labels: nova.role=sandbox
        resources: '"{\"sandbox\": 1000, \"sandbox-process\": 1000, \"sandbox-wasi\": 1000}"'
      template:
        spec:
          automountServiceAccountToken: false
          hostUsers: false
          containers:
            - name: sandbox
              image: *image
              resources: {limits: {cpu: "4", memory: 8Gi}}
              # bubblewrap makes namespaces and mounts a /proc. For wasi alone, drop this and the process tag.
              securityContext:
                procMount: Unmasked
                seccompProfile: {type: Unconfined}
                appArmorProfile: {type: Unconfined}
