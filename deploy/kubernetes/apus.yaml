# One router, from its folder. Its host is the name by which clients and other sites reach the Service:
#
#   apus init hq=apus.default.svc shop1=shop1.example.org --data-dir /var/lib/apus
#   kubectl create secret generic apus --from-file apus-network/hq
#   kubectl apply --filename apus.yaml
#
# Set `image` to where you have pushed deploy/docker/Dockerfile.
apiVersion: v1
kind: Service
metadata:
  name: apus
  labels: { app.kubernetes.io/name: apus }
spec:
  # Make it a LoadBalancer if other sites dial this one. TLS must pass through, since routers prove their names by it.
  type: ClusterIP
  selector: { app.kubernetes.io/name: apus }
  ports:
    - { name: amqp, port: 5671, targetPort: amqp }
    - { name: grpc, port: 4001, targetPort: grpc }
    - { name: routing, port: 4100, targetPort: routing }
    - { name: management, port: 8161, targetPort: management }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: apus
  labels: { app.kubernetes.io/name: apus }
spec:
  serviceName: apus
  # A second replica would be a second router of the same name. Give each router a StatefulSet of its own.
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: apus }
  template:
    metadata:
      labels: { app.kubernetes.io/name: apus }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: apus
          image: registry.example.org/apus:0.1.0
          args: [run, --config, /etc/apus/apus.yaml]
          ports:
            - { name: amqp, containerPort: 5671 }
            - { name: grpc, containerPort: 4001 }
            - { name: routing, containerPort: 4100 }
            - { name: management, containerPort: 8161 }
          # The port opens after recovery, which gets ten minutes.
          startupProbe:
            httpGet: { scheme: HTTPS, port: management, path: /readyz }
            periodSeconds: 2
            failureThreshold: 300
          # Neither asks /healthz: a restart does not cure a full disk, and consumers must get in to drain it.
          readinessProbe:
            httpGet: { scheme: HTTPS, port: management, path: /readyz }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { scheme: HTTPS, port: management, path: /readyz }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            # Above `limits.memory`, which is 2GiB unless it is set.
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: configuration, mountPath: /etc/apus, readOnly: true }
            - { name: data, mountPath: /var/lib/apus }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: configuration
          secret: { secretName: apus, defaultMode: 0440 }
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
