"""`experiment=recognise`: a recogniser for each of `units`."""

from lipnet_visemes.data.journal import Journal
from lipnet_visemes.experiments.fixed_split import Prepared, prepare, test, train
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.report.page import write_page
from lipnet_visemes.store.run import RunWriter


def run(setup: Setup, writer: RunWriter, journal: Journal) -> Prepared:
    prepared = prepare(setup, writer, journal)
    recognisers = train(setup, prepared.data, setup.units, writer, journal)
    test(setup, prepared, [recognisers], writer, journal)
    writer.finish(journal.notes, journal.problems, write_page)
    return prepared
