//! From the bridge's requests to links.

use apus_amqp::{Connection, LinkId, Outcome};
use apus_message::Kind;

use super::{Links, Role};
use crate::Profile;
use crate::amqp::dialect::FAILED;
use crate::amqp::management::Management;
use crate::amqp::producer::Producer;
use crate::amqp::receiver::Receiver;
use crate::driver::{Event, Failure, Request};

impl Links {
    pub fn on_request(&mut self, engine: &mut Connection, request: Request) {
        match request {
            Request::OpenProducer => {
                let number = self.next_number();
                self.open(engine, self.dialect.producer(number), Role::Producer(Producer::default()));
            }
            Request::Send { number, message } => {
                for link in self.links.values_mut() {
                    if let Role::Producer(producer) = &mut link.role {
                        producer.waiting.push_back((number, self.dialect.adapted(&message)));
                    }
                }
            }
            Request::OpenConsumer { consumer, selector } => {
                if let Err(failure) = self.consume(engine, consumer, selector.as_deref()) {
                    self.events.push_back(Event::ConsumerFailed { consumer, failure });
                }
            }
            Request::Fetch { consumer, count } => {
                self.receiver(consumer, false).into_iter().for_each(|(_, receiver)| receiver.owed += count);
            }
            Request::Drain { consumer, is_inquiry } => {
                self.receiver(consumer, false)
                    .into_iter()
                    .for_each(|(_, receiver)| receiver.drain(is_inquiry));
            }
            Request::CloseConsumer { consumer } => self.close_receiver(engine, consumer, false),
            Request::Accept { delivery } => self.settle(engine, delivery, Outcome::Accepted),
            Request::RollBack { delivery } => self.settle(engine, delivery, FAILED),
            Request::Browse { browser, selector, count } => {
                self.browse(engine, browser, selector.as_deref(), count)
            }
            Request::CloseBrowser { browser } => self.close_receiver(engine, browser, true),
            Request::Unsubscribe if self.dialect.profile == Profile::Rabbitmq => {
                self.manage(engine, None, Management::unsubscribing(&self.dialect));
            }
            Request::Unsubscribe => self.open(engine, self.dialect.unsubscriber(), Role::Unsubscriber),
        }
    }

    fn receiver(&mut self, number: u64, is_browser: bool) -> Option<(LinkId, &mut Receiver)> {
        self.links.iter_mut().find_map(|(&id, link)| match (&mut link.role, is_browser) {
            (Role::Consumer(own, receiver), false) | (Role::Browser(own, receiver), true)
                if *own == number =>
            {
                Some((id, receiver))
            }
            _ => None,
        })
    }

    fn close_receiver(&mut self, engine: &mut Connection, number: u64, is_browser: bool) {
        if let Some((id, _)) = self.receiver(number, is_browser) {
            self.leave(engine, id);
        }
    }

    fn settle(&mut self, engine: &mut Connection, delivery: u64, outcome: Outcome) {
        if let Some((_, Some(receipt))) = self.deliveries.remove(&delivery) {
            engine.settle(receipt, outcome);
        }
    }

    fn manage(&mut self, engine: &mut Connection, consumer: Option<u64>, management: Management) {
        let name = format!("management-{}", self.next_number());
        self.open(engine, Management::attach(&name), Role::Management(consumer, management));
    }

    fn consume(
        &mut self,
        engine: &mut Connection,
        consumer: u64,
        selector: Option<&str>,
    ) -> Result<(), Failure> {
        match (self.dialect.profile, self.dialect.kind) {
            (Profile::Rabbitmq, _) if selector.is_some() => {
                return Err(Failure::new("RabbitMQ's queues have no selectors; remove `selector`"));
            }
            (Profile::Rabbitmq, Kind::Topic) => {
                self.manage(engine, Some(consumer), Management::subscribing(&self.dialect)?);
            }
            _ => self.open_consumer(engine, consumer, selector),
        }
        Ok(())
    }

    fn browse(&mut self, engine: &mut Connection, browser: u64, selector: Option<&str>, count: u32) {
        if self.dialect.profile == Profile::Rabbitmq {
            let result = Err(Failure::new("RabbitMQ's queues have no browsing"));
            return self.events.push_back(Event::BrowseDone { browser, result });
        }
        if self.receiver(browser, true).is_none() {
            let attach = self.dialect.browser(browser, selector);
            let role = Role::Browser(browser, Receiver::new(&attach, true));
            self.open(engine, attach, role);
        }
        if let Some((_, receiver)) = self.receiver(browser, true) {
            receiver.owed = count;
            receiver.drain(true);
        }
    }
}
