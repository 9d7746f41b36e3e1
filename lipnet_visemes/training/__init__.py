"""Lightning modules, their data, and the clustering and P2V-evaluation callbacks."""
