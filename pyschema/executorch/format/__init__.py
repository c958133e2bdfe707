"""What all of ExecuTorch's files share: headers, segments, dtypes and the layout of tensors."""
