"""Check a store, and repair what can be made again from its posts."""

from ..core.learning import NO_LOCK
from ..models.batch import Fit
from ..results import CheckReport
from ..storage import audit, checkpoints, log, meta, topics
from ..storage.database import Database
from . import recovery
from .model_store import ModelStore
from .writer import Writer


def check(database: Database, models: ModelStore | None) -> CheckReport:
    """`models` is the writer's, within its turn, or None for a read-only store."""
    with database.read() as tx:
        if fatal := audit.damage(tx):
            return CheckReport(fatal)
        problems = audit.miscounts(tx)
        if log.is_erasing(tx):
            problems.append(
                "a forget is unfinished, so its text may still be in the files; run it again"
            )
    return CheckReport(problems + _model_problems(database, models))


def _model_problems(database: Database, models: ModelStore | None) -> list[str]:
    with database.read() as tx:
        named = log.checkpoints(tx)
        before = log.progress(tx)
        settings = meta.settings(tx)
    damages = {
        checkpoint.folder: checkpoints.damage(database.folder, checkpoint) for checkpoint in named
    }
    restored = recovery.restore(database, settings)
    with database.read() as tx:
        # Another process may have moved on meanwhile, and deleted what was being read.
        still_named = log.checkpoints(tx)
        has_stood_still = log.progress(tx) == before
        live_ids = topics.live_ids(tx)
    problems = [damage for checkpoint in still_named if (damage := damages.get(checkpoint.folder))]

    if restored is None:
        # After an upgrade none is named, until the model is first needed.
        if has_stood_still and named:
            problems.append("no checkpoint leads to the present model")
        return problems
    model = (models.load_engine() if models else restored.engine).model
    if has_stood_still and set(live_ids) != set(model.slots.ids.tolist()) - {0}:
        problems.append("the model's topics are not the stored ones")
    with models.lock if models else NO_LOCK:
        if not model.counts.equal_a_recount():
            problems.append("the model's counts differ from a recount of its window")
    return problems


def repair(writer: Writer) -> CheckReport:
    database, models = writer.database, writer.models()
    before = check(database, models)
    with database.read() as tx:
        if before.ok or audit.damage(tx):
            return before
    with database.write() as tx:
        audit.recount(tx)
    writer.finish_cleanup()
    if _model_problems(database, models):
        models.rebuild(Fit.RESTORE)
    after = check(database, models)
    return CheckReport(
        after.problems, [problem for problem in before.problems if problem not in after.problems]
    )
