"""What a person needs in front of them to decide one gate."""

import json

from django.utils import timezone

from console.pages.run_review import RunReview
from ledger import gates, records, reviewers
from ledger.models import Gate, User
from sayso.moves import UNDECIDED
from workers.models import Run


class Review:
    presets = reviewers.PRESETS

    def __init__(self, gate_id: int, user: User) -> None:
        self.story = story = gates.present(gate_id)
        self.record = records.of(story)
        self.action = action = self.record.action
        self.details = self.record.facts.details
        self.undecided = story.state in UNDECIDED
        self.may_decide = self.undecided and user.may_decide
        self.obstacle = reviewers.Reviewer(user, story, timezone.now()).obstacle_to_approval
        self.high_risk = story.terms.risk == "high"
        self.precedents = records.precedents(
            Gate.objects.filter(pk__lt=gate_id), kind=action.kind, target=action.target, limit=3
        )
        # An agent's own "push" is only its claim, and gets none of a run's evidence.
        run = Run.id_in(story.opening.origin) if story.ours else None
        self.run = RunReview(self.record, run) if run else None
        self.verb = (self.run and self.run.verb) or f"Approve {action.kind}"

    @property
    def params(self) -> list[tuple[str, object]]:
        return list(self.action.params.items())

    @property
    def raw(self) -> str:
        """The bytes that the digest covers."""
        return self.record.contents[self.story.digest].decode()

    @property
    def metadata(self) -> str:
        metadata = self.record.claims.metadata
        return json.dumps(metadata, ensure_ascii=False, indent=2) if metadata else ""
