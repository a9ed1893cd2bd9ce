"""The paper's dialog network around a history attention of the user's."""

from vda.models.dialog.vda_soft import Context, SoftVda
from vda.nn import DialogBatch, HistoryAttention, Reading


class OwnAttentionVda(SoftVda):
    """Later turns are hidden before the attention and after it, so that it cannot leak them."""

    attention: HistoryAttention

    def read(self, context: Context, batch: DialogBatch) -> Reading:
        keys = context.keys[:, None] + self.age[self.ages(context.keys)]  # (B, R, H, D)
        query = self.query(context.question)
        weights = self.attention(query, keys * batch.visible[..., None], batch.visible)
        return self.reading(weights * batch.visible, context)
