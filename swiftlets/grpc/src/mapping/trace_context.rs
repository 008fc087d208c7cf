//! W3C trace context that an AMQP client has put into annotations, which native clients cannot see.

use apus_message::Value;

const FIELDS: [&str; 2] = ["traceparent", "tracestate"];
/// The map in which the tracing of Qpid JMS and Proton carries its context.
const QPID_CARRIER: &str = "x-opt-qpid-tracestate";

/// Adds it to the properties, unless those have a context of their own.
pub fn add_to_properties(annotations: &[(String, Value)], properties: &mut Vec<(String, Value)>) {
    let annotation = |key: &str| annotations.iter().find(|(name, _)| name == key).map(|(_, value)| value);
    let carried = |field: &str| match annotation(QPID_CARRIER)? {
        Value::Map(entries) => entries.iter().find(|(key, _)| key.as_str() == Some(field)).map(|(_, it)| it),
        _ => None,
    };
    let context = if annotation(FIELDS[0]).is_some() { FIELDS.map(annotation) } else { FIELDS.map(carried) };
    if context[0].is_some() && !properties.iter().any(|(name, _)| FIELDS.contains(&name.as_str())) {
        let fields = FIELDS.into_iter().zip(context);
        properties.extend(fields.filter_map(|(name, value)| Some((name.into(), value?.as_str()?.into()))));
    }
}
