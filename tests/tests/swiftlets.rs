//! The kernel's start and stop order, seen by swiftlets that only keep a diary.

use std::future::ready;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use apus_kernel::{
    BoxError, Context, Kernel, KernelError, RouterSettings, ServiceId, Settings, Size, Swiftlet,
};

struct Disk;
struct Index;

#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn note(&self, event: &str, name: &str) {
        self.0.lock().unwrap().push(format!("{event} {name}"));
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }

    fn swiftlet(&self, name: &'static str, gives: &[ServiceId], needs: &[ServiceId]) -> Probe {
        Probe { name, gives: gives.into(), needs: needs.into(), fails: false, diary: self.clone() }
    }
}

struct Probe {
    name: &'static str,
    gives: Vec<ServiceId>,
    needs: Vec<ServiceId>,
    fails: bool,
    diary: Diary,
}

type Boxed<'f, T> = Pin<Box<dyn Future<Output = T> + Send + 'f>>;

impl Swiftlet for Probe {
    fn name(&self) -> &'static str {
        self.name
    }

    fn gives(&self) -> Vec<ServiceId> {
        self.gives.clone()
    }

    fn needs(&self) -> Vec<ServiceId> {
        self.needs.clone()
    }

    fn start<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a mut self,
        context: &'b Context,
        _: &'c Settings,
    ) -> Boxed<'f, Result<(), BoxError>> {
        self.diary.note("start", self.name);
        let (diary, name, stopping) = (self.diary.clone(), self.name, context.stopping().clone());
        context.spawn_graceful(async move {
            stopping.cancelled().await;
            diary.note("end task of", name);
        });
        Box::pin(ready(if self.fails { Err("the port is taken".into()) } else { Ok(()) }))
    }

    fn open(&mut self, _: &Context) {
        self.diary.note("open", self.name);
    }

    fn stop<'a: 'f, 'f>(&'a mut self) -> Boxed<'f, ()> {
        self.diary.note("stop", self.name);
        Box::pin(ready(()))
    }
}

async fn start(probes: impl IntoIterator<Item = Probe>) -> Result<Kernel, KernelError> {
    let settings = Settings::new(RouterSettings {
        name: "hq".parse().unwrap(),
        data_dir: "unused".into(),
        auto_create: false,
        global: true,
        duplicate_window: 0,
        ad_hoc_topic_prefixes: Vec::new(),
        max_message_size: Size::mebibytes(1),
        allow_anonymous: false,
    });
    let swiftlets = probes.into_iter().map(|probe| Box::new(probe) as Box<dyn Swiftlet>);
    Kernel::start(swiftlets.collect(), &settings).await
}

fn services() -> (Diary, ServiceId, ServiceId) {
    (Diary::default(), ServiceId::of::<Disk>(), ServiceId::of::<Index>())
}

#[tokio::test]
async fn swiftlets_start_in_the_order_of_their_needs_and_stop_in_reverse() {
    let (diary, disk, index) = services();
    let listed = [
        diary.swiftlet("c", &[], &[index]),
        diary.swiftlet("b", &[index], &[disk]),
        diary.swiftlet("a", &[disk], &[]),
    ];
    let kernel = start(listed).await.unwrap();
    assert_eq!(diary.take(), "start a, start b, start c, open a, open b, open c");

    kernel.stop().await;
    assert_eq!(diary.take(), "end task of c, stop c, end task of b, stop b, end task of a, stop a");
}

#[tokio::test]
async fn an_unmet_need_is_named_before_anything_starts() {
    let (diary, disk, index) = services();
    let listed = [diary.swiftlet("a", &[disk], &[]), diary.swiftlet("c", &[], &[disk, index])];
    let error = start(listed).await.err().unwrap().to_string();
    assert!(error.starts_with("swiftlet `c` needs swiftlets::Index,"), "{error}");
    assert_eq!(diary.take(), "");
}

#[tokio::test]
async fn swiftlets_that_need_each_other_are_refused() {
    let (diary, disk, index) = services();
    let listed = [diary.swiftlet("a", &[disk], &[index]), diary.swiftlet("b", &[index], &[disk])];
    assert!(matches!(start(listed).await, Err(KernelError::UnmetNeed { .. })));
    assert_eq!(diary.take(), "");
}

#[tokio::test]
async fn a_failed_start_stops_those_before_it_and_opens_nothing() {
    let (diary, disk, index) = services();
    let listed = [
        diary.swiftlet("a", &[disk], &[]),
        diary.swiftlet("b", &[index], &[disk]),
        Probe { fails: true, ..diary.swiftlet("c", &[], &[index]) },
        diary.swiftlet("d", &[], &[index]),
    ];
    let error = start(listed).await.err().unwrap();
    assert!(matches!(error, KernelError::Start { swiftlet: "c", .. }));
    assert_eq!(error.to_string(), "the port is taken");
    assert_eq!(
        diary.take(),
        "start a, start b, start c, end task of c, end task of b, stop b, end task of a, stop a"
    );
}
