"""Check a store, and repair what can be made again from its posts."""

from ..models.terms import Fit
from ..results import CheckReport
from ..settings import Settings
from ..storage import audit, checkpoints, log
from ..storage.database import Database
from . import recovery
from .writer import Writer


def check(database: Database, writer: Writer | None) -> CheckReport:
    with database.read() as session:
        fatal = audit.damage(session)
        if fatal:
            return CheckReport(fatal)
        problems = audit.miscounts(session)
        if log.cleanup(session) in (log.Cleanup.VACUUM, log.Cleanup.TRUNCATE_WAL):
            problems.append("a forget is unfinished, so its text may still be in the files; run it again")
    return CheckReport(problems + _model_problems(database, writer))


def _model_problems(database: Database, writer: Writer | None) -> list[str]:
    with database.read() as session:
        named, now = log.checkpoints(session), log.progress(session)
        settings = Settings(**session.get("settings"))
    found = {checkpoint.folder: checkpoints.damage(database.folder, checkpoint) for checkpoint in named}
    loaded = recovery.restore(database, settings)
    with database.read() as session:
        # Another process may have moved on meanwhile, and deleted what was being read.
        problems = [damage for c in log.checkpoints(session) if (damage := found.get(c.folder))]
        settled, live = log.progress(session) == now, log.live_topics(session)
    if not loaded:
        # After an upgrade none is named, until the model is first needed.
        return problems + ["no checkpoint leads to the present model"] * (settled and bool(named))
    engine = writer.engine if writer else loaded.engine
    model = engine.model
    if settled and set(live) != set(model.topics.ids.tolist()) - {0}:
        problems.append("the model's topics are not the stored ones")
    with engine.reshaping:
        if not model.counts_are_sound():
            problems.append("the model's counts differ from a recount of its window")
    return problems


def repair(writer: Writer) -> CheckReport:
    before = check(writer.database, writer)
    with writer.database.read() as session:
        if before.ok or audit.damage(session):
            return before
    with writer.database.write() as session:
        audit.recount(session)
    writer.finish_erasing()
    if _model_problems(writer.database, writer):
        writer.pipeline.refit(Fit.RESTORE)
    after = check(writer.database, writer)
    return CheckReport(after.problems, [problem for problem in before.problems if problem not in after.problems])
