# loopscope's agent on every node: docs/guide/kubernetes.md. Put your registry in `image`.
apiVersion: v1
kind: Namespace
metadata:
  name: loopscope
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: loopscope-agent
  namespace: loopscope
  labels:
    app.kubernetes.io/name: loopscope-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: loopscope-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: loopscope-agent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          # No registry has this name, so nobody else's image can be pulled by mistake.
          image: registry.invalid/loopscope:latest
          command: [loopscope, agent, --all, -o, /var/lib/loopscope, --max-size, 1G, --metrics, "0.0.0.0:9464"]
          env:
            - name: LOOPSCOPE_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            tcpSocket:
              port: metrics
          # No limit on CPU: a throttled agent misses stalls.
          resources:
            requests:
              cpu: 50m
              memory: 200Mi
            limits:
              memory: 1Gi
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Those of the systemd unit. The last lifts the limit on locked memory, before Linux 5.11.
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID, SYSLOG, SYS_RESOURCE]
            # The runtimes' default profiles keep a container from the host's processes, or from BPF.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: recordings
              mountPath: /var/lib/loopscope
            # For the quotas of whole pods, which no container's own mount reaches.
            - name: cgroups
              mountPath: /host/cgroup
              readOnly: true
      volumes:
        - name: recordings
          hostPath:
            path: /var/lib/loopscope
            type: DirectoryOrCreate
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
