//! A connection to a router that loses what a test tells it to.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use apus_client::Client;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::site::{Site, eventually};

#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Requests,
    Responses,
}

struct State {
    target: SocketAddr,
    loss: Option<Loss>,
    lost_bytes: usize,
}

pub struct Wire {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    cuts: watch::Sender<()>,
}

impl Wire {
    pub async fn to(site: &Site) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(Mutex::new(State { target: site.address("grpc"), loss: None, lost_bytes: 0 }));
        let wire = Self {
            address: listener.local_addr().unwrap(),
            state: state.clone(),
            cuts: watch::Sender::new(()),
        };
        let cuts = wire.cuts.clone();
        tokio::spawn(async move {
            loop {
                tokio::spawn(carry(listener.accept().await.unwrap().0, state.clone(), cuts.subscribe()));
            }
        });
        wire
    }

    pub fn client(&self) -> Client {
        Client::new(format!("http://{}", self.address).parse().unwrap())
    }

    pub fn lose(&self, loss: Loss) {
        self.state.lock().unwrap().loss = Some(loss);
    }

    pub async fn has_lost(&self, bytes: usize) {
        eventually("bytes to be lost", async || {
            (self.state.lock().unwrap().lost_bytes >= bytes).then_some(())
        })
        .await;
    }

    /// Breaks its connections, of which the router learns nothing. New ones lead to `site`, and lose nothing.
    pub fn cut(&self, site: &Site) {
        let mut state = self.state.lock().unwrap();
        self.cuts.send_replace(());
        *state = State { target: site.address("grpc"), loss: None, lost_bytes: 0 };
    }
}

async fn carry(mut client: TcpStream, state: Arc<Mutex<State>>, mut cuts: watch::Receiver<()>) {
    let target = state.lock().unwrap().target;
    let Ok(mut router) = TcpStream::connect(target).await else { return };
    let (mut request, mut response) = (vec![0; 16 << 10], vec![0; 16 << 10]);
    loop {
        let (direction, read) = tokio::select! {
            biased;
            _ = cuts.changed() => break,
            read = client.read(&mut request) => (Loss::Requests, read),
            read = router.read(&mut response) => (Loss::Responses, read),
        };
        let Ok(length @ 1..) = read else { return };
        {
            let mut state = state.lock().unwrap();
            if state.loss == Some(direction) {
                state.lost_bytes += length;
                continue;
            }
        }
        let _ = match direction {
            Loss::Requests => router.write_all(&request[..length]).await,
            Loss::Responses => client.write_all(&response[..length]).await,
        };
    }
    drop(client);
    let _ = tokio::io::copy(&mut router, &mut tokio::io::sink()).await;
}
