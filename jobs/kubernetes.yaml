# The nightly run on Kubernetes. Make the image, the paths and the addresses yours.
# The job's own pod is Spark's driver, so its exit code is hmltc's. In cluster mode, spark-submit would end
# with 0 whatever the driver did, and the export of a stale index would follow.
apiVersion: v1
kind: ServiceAccount
metadata: { name: hmltc }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: hmltc }
rules:
  # The driver starts the executors, gives them its settings in a config map, and deletes all by label.
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, update, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: hmltc }
subjects: [{ kind: ServiceAccount, name: hmltc }]
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: hmltc }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: hmltc-nightly }
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: hmltc
          restartPolicy: Never
          containers:
            - name: driver
              image: &image registry.example.org/hmltc:0.3.0
              args:
                - /opt/hmltc/jobs/nightly.sh
                - models:/subjects@champion
                - s3://library/papers
                - s3://library/index
                - opensearch
                - http://search:9200/papers
              resources:
                requests: { cpu: "1", memory: 4Gi }
              envFrom:
                - secretRef: { name: hmltc-store } # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
              env:
                - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
                - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
                - { name: NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
                - { name: IMAGE, value: *image }
                # Start that server with --allowed-hosts mlflow:5000.
                - { name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000" }
                - { name: SPARK_MASTER, value: "k8s://https://kubernetes.default.svc" }
                # Naming the driver's pod makes it the executors' owner, so they end with it.
                # Tasks open the store themselves, so the executors get the keys too.
                - name: SPARK_OPTIONS
                  value: >-
                    --conf spark.driver.host=$(POD_IP)
                    --conf spark.kubernetes.driver.pod.name=$(POD_NAME)
                    --conf spark.kubernetes.namespace=$(NAMESPACE)
                    --conf spark.kubernetes.container.image=$(IMAGE)
                    --conf spark.authenticate=true
                    --conf spark.ui.enabled=false
                    --conf spark.executor.instances=4
                    --conf spark.executor.memoryOverhead=4g
                    --conf spark.kubernetes.executor.secretKeyRef.AWS_ACCESS_KEY_ID=hmltc-store:AWS_ACCESS_KEY_ID
                    --conf spark.kubernetes.executor.secretKeyRef.AWS_SECRET_ACCESS_KEY=hmltc-store:AWS_SECRET_ACCESS_KEY
