# Has the Prometheus Operator scrape the agents: docs/guide/kubernetes.md.
# A ServiceMonitor would overwrite the label `service` with the name of the agent's own Service.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: loopscope-agent
  namespace: loopscope
  labels:
    app.kubernetes.io/name: loopscope-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: loopscope-agent
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      honorLabels: true
      relabelings:
        # The operator sets these to the agent's own. A process outside any pod would get them, and
        # so would all where Prometheus overrides honorLabels.
        - action: labeldrop
          regex: namespace|pod|container
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
