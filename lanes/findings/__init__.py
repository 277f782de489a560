"""From replies to a verdict: validate, locate, merge, reduce. Nothing here touches a disk or a model."""
