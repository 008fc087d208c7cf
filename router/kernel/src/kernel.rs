//! Starts a router's swiftlets in the order of their needs, and stops them in reverse.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{BoxError, Context, Host, ServiceId, Settings, Swiftlet};

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error("swiftlet `{swiftlet}` needs {service}, which no swiftlet that could start before it gives")]
    UnmetNeed { swiftlet: &'static str, service: &'static str },
    #[error("{cause}")]
    Start { swiftlet: &'static str, cause: BoxError },
}

/// In the order of their start.
pub(crate) type Started = Mutex<Vec<(Box<dyn Swiftlet>, Context)>>;

/// A running router.
pub struct Kernel {
    context: Context,
    started: Arc<Started>,
}

impl Kernel {
    /// Starts and opens all swiftlets. If one fails, those before it are stopped again.
    pub async fn start(swiftlets: Vec<Box<dyn Swiftlet>>, settings: &Settings) -> Result<Self, KernelError> {
        Self::start_on(Arc::new(tokio::runtime::Handle::current()), swiftlets, settings).await
    }

    pub async fn start_on(
        host: Arc<dyn Host>,
        swiftlets: Vec<Box<dyn Swiftlet>>,
        settings: &Settings,
    ) -> Result<Self, KernelError> {
        let started = Arc::default();
        let context =
            Context::new(settings.router.name.clone(), settings.section(), host, Arc::downgrade(&started));
        let (kernel, mut amended) = (Self { context, started }, None);
        kernel.context.tls().set(settings.section());
        for mut swiftlet in start_order(swiftlets)? {
            let context = kernel.context.for_swiftlet();
            if let Err(cause) = swiftlet.start(&context, amended.as_ref().unwrap_or(settings)).await {
                context.end_tasks().await;
                kernel.stop().await;
                return Err(KernelError::Start { swiftlet: swiftlet.name(), cause });
            }
            amended = swiftlet.amended_settings().or(amended);
            kernel.started.lock().push((swiftlet, context));
        }
        for (swiftlet, context) in kernel.started.lock().iter_mut() {
            swiftlet.open(context);
        }
        Ok(kernel)
    }

    /// The bus and the services, for a program that embeds the router.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The caller has validated `settings`, and checked that only reloadable keys differ.
    pub fn reload(&mut self, settings: &Settings) {
        self.context.reload(settings);
    }

    /// Waits until a swiftlet reports that the router must stop, and returns the cause.
    pub async fn failure(&self) -> String {
        self.context.failure().await
    }

    pub async fn stop(self) {
        let mut started = std::mem::take(&mut *self.started.lock());
        self.context.end_tasks().await;
        while let Some((mut swiftlet, context)) = started.pop() {
            context.end_tasks().await;
            swiftlet.stop().await;
        }
        self.context.release_services();
    }
}

fn start_order(mut waiting: Vec<Box<dyn Swiftlet>>) -> Result<Vec<Box<dyn Swiftlet>>, KernelError> {
    let mut ordered = Vec::new();
    let mut given: Vec<ServiceId> = Vec::new();
    while let Some(first) = waiting.first() {
        let unmet = |swiftlet: &dyn Swiftlet| swiftlet.needs().into_iter().find(|need| !given.contains(need));
        let Some(next) = waiting.iter().position(|swiftlet| unmet(swiftlet.as_ref()).is_none()) else {
            let service = unmet(first.as_ref()).expect("no swiftlet is ready").name;
            return Err(KernelError::UnmetNeed { swiftlet: first.name(), service });
        };
        given.extend(waiting[next].gives());
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}
