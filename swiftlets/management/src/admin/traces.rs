//! The switches of the trace spaces.

use apus_kernel::Space;
use apus_kernel::services::{AdminError, Right, Traces};
use apus_proto::admin::{ListTracesRequest, ListTracesResponse, SetTraceRequest, SetTraceResponse, Trace};

use super::{Answer, Call, Method, Needs};

pub(super) fn methods() -> Vec<Method> {
    vec![
        Method::unary(Needs::Router(Right::Monitor), list_traces),
        Method::unary(Needs::Router(Right::Administer), set_trace).audited(),
    ]
}

async fn list_traces(call: Call, _: ListTracesRequest) -> Answer<ListTracesResponse> {
    let traces = call.service::<dyn Traces>().status().into_iter().map(|trace| Trace {
        space: trace.space.as_str().into(),
        filter: trace.filter,
        set_by: trace.set_by.map(String::from),
    });
    Ok(ListTracesResponse { traces: traces.collect() })
}

async fn set_trace(
    call: Call,
    SetTraceRequest { space: name, filter }: SetTraceRequest,
) -> Answer<SetTraceResponse> {
    let space = Space::ALL.into_iter().find(|space| space.as_str() == name).ok_or_else(|| {
        let spaces = Space::ALL.map(Space::as_str).join(", ");
        AdminError::invalid(format!("`{name:.64}` is no trace space; use one of {spaces}"))
    })?;
    call.service::<dyn Traces>().switch(space, filter).map_err(AdminError::invalid)?;
    Ok(SetTraceResponse {})
}
