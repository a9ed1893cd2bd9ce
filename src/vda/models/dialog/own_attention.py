"""The paper's dialog network, with a history attention that the user wrote."""

from vda.models.dialog.vda_soft import Context, SoftVda
from vda.nn import DialogBatch, HistoryAttention, Reading


class OwnAttentionVda(SoftVda):
    """Later turns are masked before and after the attention, so that it cannot leak them."""

    attention: HistoryAttention

    def read(self, context: Context, batch: DialogBatch) -> Reading:
        keys = context.keys[:, None] + self.age[self.ages(context.keys)]  # (B, R, H, D)
        query = self.query(context.question)
        weights = self.attention(query, keys * batch.visible[..., None], batch.visible)
        return self.reading(weights * batch.visible, context)
