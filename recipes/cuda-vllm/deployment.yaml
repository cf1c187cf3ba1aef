# cuda-vllm under the Pod Security Standard `restricted`, with a read-only root. Change the image and the claim.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      # Else the Service below sets VLLM_PORT to a URL, on which vLLM stops.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: vllm
          image: registry.example.com/team/cuda-vllm:1.0.0
          args: [/models/model, --served-model-name=model]
          env:
            - {name: VLLM_HOST_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: VLLM_CONFIG_ROOT, value: /home/vllm/.cache/config}
            - {name: HF_HUB_OFFLINE, value: "1"}
          ports: [{name: http, containerPort: 8000}]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            limits: {nvidia.com/gpu: 1, memory: 16Gi}
          startupProbe:
            httpGet: {path: /health, port: http}
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /health, port: http}
          volumeMounts:
            - {name: model, mountPath: /models/model, readOnly: true}
            - {name: cache, mountPath: /home/vllm/.cache}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: model, persistentVolumeClaim: {claimName: model}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: vllm
spec:
  selector: {app: vllm}
  ports: [{port: 8000, targetPort: http}]
