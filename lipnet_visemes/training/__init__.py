"""Lightning modules, their data, and the clustering and P2V-evaluation callbacks."""

from lipnet_visemes.libraries import importing

with importing():  # here, so that it holds in a notebook and in a spawned process too
    import lightning.pytorch  # noqa: F401
