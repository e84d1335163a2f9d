# What only `verify` finds. output.yaml describes the form.
verify:
  wrong-torch-imported:
    summary: Another PyTorch loads ahead of the target, so nothing was traced.
    fix: |
      Take its folder out of PYTHONPATH, LD_LIBRARY_PATH and LD_PRELOAD, or remove the .pth file or the
      sitecustomize module that brings it in.

  probe-failed:
    summary: A step of the smoke test raised an exception, or torch does not see the driver's GPU.
    fix: &probe-output
      - The probe's output is in {log}.
      - Repeat the check with KINETO_LOG_LEVEL=0 for more detail.

  probe-crashed:
    summary: The smoke test died.
    fix: *probe-output

  probe-hung:
    summary: The smoke test was stopped after ten minutes.
    fix: *probe-output

  trace-incomplete:
    summary: A trace is cut short, or lacks work that the smoke test did.
    fix: *probe-output

  extra-failed:
    summary: torchvision or torchaudio does not work with this PyTorch.
    fix:
      - The probe's output is in {log}.
      - Build the extra again against this very wheel.
