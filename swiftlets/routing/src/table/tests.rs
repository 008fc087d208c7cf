use super::*;

fn announce(path: &[&str], cost: u64) -> wire::RouteUpdate {
    let route =
        wire::Route { path: path.iter().map(|&name| name.into()).collect(), cost, ..Default::default() };
    wire::RouteUpdate { announced: vec![route], ..Default::default() }
}

fn table() -> Table {
    let mut table = Table::new("a".parse().unwrap());
    table.add_link(LinkId(1), "b".parse().unwrap(), 1);
    table.add_link(LinkId(2), "c".parse().unwrap(), 5);
    table
}

fn best_to_c(table: &Table) -> Option<(LinkId, u64)> {
    table.best(&"c".parse().unwrap()).map(|route| (route.link, route.cost))
}

#[test]
fn the_cheapest_path_wins_and_the_next_takes_over() {
    let mut table = table();
    table.update(LinkId(1), &announce(&["b", "c"], 1)).unwrap();
    table.update(LinkId(2), &announce(&["c"], 0)).unwrap();
    assert_eq!(best_to_c(&table), Some((LinkId(1), 2)));

    assert_eq!(table.remove_link(LinkId(1)).routers, ["c".parse().unwrap()]);
    assert_eq!(best_to_c(&table), Some((LinkId(2), 5)));
}

#[test]
fn a_path_through_this_router_withdraws_the_one_before_it() {
    let mut table = table();
    table.update(LinkId(1), &announce(&["b", "c"], 1)).unwrap();
    table.update(LinkId(1), &announce(&["b", "a", "c"], 2)).unwrap();
    assert_eq!(best_to_c(&table), None);
}

#[test]
fn an_ended_link_voids_the_routes_of_all_neighbours_and_those_still_under_way() {
    let mut stale = announce(&["b", "d", "c"], 1);
    stale.announced[0].links = vec![8, 9];
    let ended = wire::RouteUpdate { ended_links: vec![1, 7, 9], ..Default::default() };
    let mut table = table();
    table.update(LinkId(1), &stale).unwrap();
    assert_eq!(table.update(LinkId(2), &ended).unwrap().ended_links, [9].into());
    assert_eq!(table.update(LinkId(2), &ended), Ok(Changes::default()));
    table.update(LinkId(1), &stale).unwrap();
    assert_eq!(best_to_c(&table), None);

    table.update(LinkId(1), &announce(&["b", "c"], 1)).unwrap();
    assert_eq!(best_to_c(&table), Some((LinkId(1), 2)));
}

#[test]
fn a_malformed_update_is_refused() {
    assert_eq!(table().update(LinkId(1), &announce(&[], 0)), Err(NameError::Empty));
    assert!(table().update(LinkId(1), &announce(&["b\nc"], 0)).is_err());
}
