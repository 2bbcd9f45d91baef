"""Central line training: recordings, the phantom, and detection of steps from tool tracking."""
