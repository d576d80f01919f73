# A jaxda job on two pods with a GPU each. Set the image, the arguments and the volume, then:
#
#   kubectl apply --filename launch/kubernetes.yaml
#
# For more pods, change completions, parallelism and JAXDA_PROCESSES together.
---
# Gives pod 0 the name that the others find it by.
apiVersion: v1
kind: Service
metadata:
  name: jaxda
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: jaxda
---
apiVersion: batch/v1
kind: Job
metadata:
  name: jaxda
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # A pod that is lost without warning makes each of the others fail once.
  backoffLimit: 20
  # The old pod must have saved, and let go of the run folder, before the new one starts.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      - action: Ignore  # stopped at a checkpoint, or the run folder is still in use
        onExitCodes: {containerName: jaxda, operator: In, values: [75]}
      - action: FailJob  # a mistake in the input
        onExitCodes: {containerName: jaxda, operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      subdomain: jaxda
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: jaxda
          image: YOUR_REGISTRY/jaxda
          args: [train, --config, job.toml]
          env:
            - name: JAXDA_PROCESSES
              value: "2"
            - name: JAXDA_PROCESS_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: JAX_COORDINATOR_ADDRESS
              value: jaxda-0.jaxda:8476
            - name: JAX_PLATFORMS  # without a GPU, the pod fails
              value: cuda,cpu
            - name: JAXDA_CACHE
              value: /work/.cache
            - name: HF_HOME  # so that a new pod needs no download
              value: /work/.cache/huggingface
          resources:
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        # A ReadWriteMany claim, with the config and the data. The run folder goes in it too.
        - name: work
          persistentVolumeClaim: {claimName: jaxda}
        # NCCL needs more than a container's default.
        - name: shared-memory
          emptyDir: {medium: Memory}
