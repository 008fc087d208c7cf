//! Looking at a queue's messages without taking them.

use apus_proto::client::{BrowseRequest, BrowseResponse, Message};
use tonic::Streaming;

use crate::{Client, Error, RouterUrl};

pub struct Browser {
    url: RouterUrl,
    responses: Streaming<BrowseResponse>,
}

impl Browser {
    /// `None` after the last message. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Message>, Error> {
        let response = self.responses.message().await.map_err(|status| Error::in_call(&self.url, &status))?;
        Ok(response.map(|response| response.message.unwrap_or_default()))
    }
}

impl Client {
    pub async fn browse(&self, address: &str, selector: Option<&str>) -> Result<Browser, Error> {
        let request = &BrowseRequest {
            address: address.into(),
            selector: selector.unwrap_or_default().into(),
            headers_as_properties: false,
        };
        self.failing_over(|router| async move {
            let responses = router.answer(router.messaging().browse(request.clone()).await)?;
            Ok(Browser { url: router.url, responses })
        })
        .await
    }
}
