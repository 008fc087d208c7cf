//! The filters of a source. Clients choose their keys freely, so the descriptor says what each is.

use apus_amqp::{Error, Fields, Value, condition};
use apus_kernel::services::Interest;
use apus_message::Selector;

type Descriptor = (u64, &'static str);

const SELECTOR: Descriptor = (0x0000_468c_0000_0004, "apache.org:selector-filter:string");
const NO_LOCAL: Descriptor = (0x0000_468c_0000_0003, "apache.org:no-local-filter:list");

fn described_as(filter: &Value, (code, name): Descriptor) -> Option<&Value> {
    let Value::Described(descriptor, value) = filter else { return None };
    (**descriptor == Value::Ulong(code) || descriptor.as_str() == Some(name)).then_some(value)
}

pub fn selector(filters: &Fields) -> Result<Option<Selector>, Error> {
    let invalid = |problem| Error::new(condition::INVALID_FIELD, problem);
    let mut selectors = filters.iter().filter_map(|(_, filter)| described_as(filter, SELECTOR));
    let Some(selector) = selectors.next() else { return Ok(None) };
    if selectors.next().is_some() {
        return Err(invalid("a source may have one selector; join them with AND"));
    }
    let text = selector.as_str().ok_or_else(|| invalid("a selector must be a string"))?;
    Selector::parse(text).map_err(|error| Error::new(condition::INVALID_FIELD, error))
}

pub fn has_no_local(filters: &Fields) -> bool {
    filters.iter().any(|(_, filter)| described_as(filter, NO_LOCAL).is_some())
}

/// Leaving a filter out of the answer is how AMQP says that it is not in force.
pub fn keep_applied(filters: &mut Fields, no_local: bool) {
    filters.retain(|(_, filter)| {
        described_as(filter, SELECTOR).is_some() || (no_local && described_as(filter, NO_LOCAL).is_some())
    });
}

/// The filters of a stored subscription, under the keys that JMS clients use.
pub fn of(interest: &Interest) -> Fields {
    let filter =
        |key: &str, (code, _): Descriptor, value| (key.into(), Value::described(Value::Ulong(code), value));
    let selector =
        interest.selector.as_ref().map(|selector| filter("jms-selector", SELECTOR, selector.as_str().into()));
    let no_local = interest.no_local.as_ref().map(|_| filter("no-local", NO_LOCAL, Value::List(Vec::new())));
    selector.into_iter().chain(no_local).collect()
}
