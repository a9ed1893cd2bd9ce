"""The positive control for the claims about attention and noise."""

from torch import Tensor

from vda.models.dialog.vda_soft import Context, SoftVda
from vda.nn import DialogBatch


class ToldGate(SoftVda):
    """`vda-soft`, with its attention limited to the entries that the data marks as relevant."""

    reads_turn_labels = True

    def alpha(self, context: Context, batch: DialogBatch) -> Tensor:
        """Attention over the relevant entries, or zeros if there are none: (B, R, H)."""
        is_open = batch.visible if batch.told is None else batch.visible & batch.told
        logits = self.attend(self.query(context.question), context).float()
        return logits.masked_fill(~is_open, -1e4).softmax(dim=-1) * is_open
