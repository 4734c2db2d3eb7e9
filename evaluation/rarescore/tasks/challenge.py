from rarescore.tasks.base import AnyTask

AnyChallenge = AnyTask
