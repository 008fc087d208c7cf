//! The admin calls for what a router holds for other routers.

use apus_proto::admin::{
    BrowseOutboxRequest, BrowseOutboxResponse, ClearOutboxResponse, ListParkedRequest, Outbox, ParkedLane,
    PurgeOutboxRequest, RedirectOutboxRequest,
};

use crate::{Client, Error};

impl Client {
    pub async fn parked(&self) -> Result<Vec<ParkedLane>, Error> {
        Ok(self.admin(ListParkedRequest {}).await?.lanes)
    }

    pub async fn browse_outbox(&self, outbox: Outbox, limit: u32) -> Result<BrowseOutboxResponse, Error> {
        self.admin(BrowseOutboxRequest { outbox: Some(outbox), limit }).await
    }

    /// Messages that may have been sent go only with `force`.
    pub async fn purge_outbox(&self, outbox: Outbox, force: bool) -> Result<ClearOutboxResponse, Error> {
        self.admin(PurgeOutboxRequest { outbox: Some(outbox), force }).await
    }

    /// Likewise. They go to the queues of the same names on router `to`.
    pub async fn redirect_outbox(
        &self,
        outbox: Outbox,
        to: &str,
        force: bool,
    ) -> Result<ClearOutboxResponse, Error> {
        let request = RedirectOutboxRequest { outbox: Some(outbox), to: to.into(), force };
        self.admin(request).await
    }
}
