apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: registry.example.com/team/chat:1.0.0
          ports: [{name: http, containerPort: 8000}]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /health, port: http}
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
          volumeMounts:
            - {name: model, mountPath: /models/smollm2, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: model, persistentVolumeClaim: {claimName: smollm2}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: chat
spec:
  selector: {app: chat}
  ports: [{port: 80, targetPort: http}]
