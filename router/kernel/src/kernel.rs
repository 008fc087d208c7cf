//! Starts a router's swiftlets in the order of their needs, and stops them in reverse.

use std::sync::Arc;

use crate::{BoxError, Context, Host, ServiceId, Settings, Swiftlet};

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error("swiftlet `{swiftlet}` needs {service}, which no swiftlet that could start before it gives")]
    UnmetNeed { swiftlet: &'static str, service: &'static str },
    #[error("{cause}")]
    Start { swiftlet: &'static str, cause: BoxError },
}

/// A running router.
pub struct Kernel {
    context: Context,
    started: Vec<(Box<dyn Swiftlet>, Context)>,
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
        let mut kernel = Self {
            context: Context::new(settings.router.name.clone(), settings.section(), host),
            started: Vec::new(),
        };
        kernel.context.tls().set(settings.section());
        for mut swiftlet in start_order(swiftlets)? {
            let context = kernel.context.for_swiftlet();
            if let Err(cause) = swiftlet.start(&context, settings).await {
                context.end_tasks().await;
                kernel.stop().await;
                return Err(KernelError::Start { swiftlet: swiftlet.name(), cause });
            }
            kernel.started.push((swiftlet, context));
        }
        for (swiftlet, context) in &mut kernel.started {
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
        self.context.tls().set(settings.section());
        for (swiftlet, context) in &mut self.started {
            swiftlet.reload(context, settings);
        }
    }

    /// Waits until a swiftlet reports that the router must stop, and returns the cause.
    pub async fn failure(&self) -> String {
        self.context.failure().await
    }

    pub async fn stop(mut self) {
        self.context.end_tasks().await;
        while let Some((mut swiftlet, context)) = self.started.pop() {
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
