//! Makes a lookup in a manifest's surroundings, by one read of the API server.

use anyhow::{Context, Result, bail, ensure};
use kube::Client;
use kube::api::{GetParams, ListParams, Request};

use crate::document::{Cursor, Document, RawJson, Scope};
use crate::kubernetes::{call, has_code};
use crate::model::neighbour::{Kind, Neighbour};
use crate::model::surroundings::{Lookup, Selection};
use crate::syntax::names::is_dns_label;

const PAGE_SIZE: u32 = 250;
/// A longer list of whole objects counts as unknown, which bounds the memory of a review.
const MAX_OBJECTS: usize = 2000;

/// `namespace` is that of the manifest.
pub async fn look_up(
    client: &Client,
    lookup: &Lookup,
    namespace: &str,
    may_be_cached: bool,
) -> Result<Vec<Neighbour>> {
    let Lookup { kind, selection } = lookup;
    let is_everywhere = lookup.is_about_other_namespaces()
        || (*selection == Selection::Outlines && namespace.is_empty());
    let request = request(*kind, (!is_everywhere).then_some(namespace))?;
    let only_metadata = *selection == Selection::Outlines
        || matches!(kind, Kind::Namespace | Kind::PriorityClass | Kind::Pod);
    let read = Read {
        client,
        kind: *kind,
        request,
        only_metadata,
    };
    let (paged, cached) = (
        ListParams::default().limit(PAGE_SIZE),
        ListParams::default().match_any(),
    );
    match selection {
        // The API server's cache spares it a call of etcd.
        Selection::Named(name) if may_be_cached => read.one(name, GetParams::any()).await,
        Selection::Named(name) => read.one(name, GetParams::default()).await,
        Selection::All if may_be_cached => read.list(cached).await,
        Selection::All | Selection::Everywhere | Selection::Outlines => read.list(paged).await,
        Selection::Labelled(key, value) => read.list(paged.labels(&format!("{key}={value}"))).await,
        Selection::WithNodePorts => match read.list(cached.fields("spec.type!=ClusterIP")).await {
            // Kubernetes has this selector since 1.31.
            Err(error) if has_code(&error, 400) => read.list(paged).await,
            outcome => outcome,
        },
    }
}

fn request(kind: Kind, namespace: Option<&str>) -> Result<Request> {
    let (group, version, plural) = kind.resource();
    let root = if group.is_empty() {
        "api".to_owned()
    } else {
        format!("apis/{group}")
    };
    Ok(Request::new(
        match namespace.filter(|_| kind.is_namespaced()) {
            None => format!("/{root}/{version}/{plural}"),
            Some(name) if is_dns_label(name) => {
                format!("/{root}/{version}/namespaces/{name}/{plural}")
            }
            Some(_) => bail!("the manifest has no usable namespace"),
        },
    ))
}

struct Read<'a> {
    client: &'a Client,
    kind: Kind,
    request: Request,
    only_metadata: bool,
}

impl Read<'_> {
    /// `None` if the object, or its whole kind, does not exist.
    async fn text(&self, verb: &str, request: hyper::Request<Vec<u8>>) -> Result<Option<String>> {
        let action = format!("{verb} {}", self.kind.resource().2);
        match call(action, self.client.request_text(request)).await {
            Err(error) if has_code(&error, 404) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn digest(&self, json: &str) -> Result<Neighbour> {
        Ok(Neighbour::read(
            self.kind,
            Document::from_json_in(json, Scope::Object)?.root(),
        ))
    }

    async fn one(&self, name: &str, params: GetParams) -> Result<Vec<Neighbour>> {
        let request = match self.only_metadata {
            true => self.request.get_metadata(name, &params)?,
            false => self.request.get(name, &params)?,
        };
        self.text("get", request)
            .await?
            .iter()
            .map(|json| self.digest(json))
            .collect()
    }

    async fn list(&self, mut params: ListParams) -> Result<Vec<Neighbour>> {
        let mut found = Vec::new();
        loop {
            let request = match self.only_metadata {
                true => self.request.list_metadata(&params)?,
                false => self.request.list(&params)?,
            };
            let Some(text) = self.text("list", request).await? else {
                return Ok(found);
            };
            let page = Cursor::read(&text, Cursor::fields)?;
            let part = |name| {
                page.iter()
                    .find(|(key, part)| key == name && !part.is_null())
                    .map(|it| it.1)
            };
            // One tenant's object that cannot be read hides no other.
            Cursor::read(part("items").map_or("[]", RawJson::text), |items| {
                items.each_item(|item| item.value().map(|it| found.extend(self.digest(it.text()))))
            })?;
            ensure!(
                self.only_metadata || found.len() <= MAX_OBJECTS,
                "there are too many {}",
                self.kind.resource().2
            );
            let token = part("metadata")
                .context("a list has no metadata")?
                .get("continue");
            match token
                .and_then(RawJson::parse::<String>)
                .filter(|token| !token.is_empty())
            {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(found),
            }
        }
    }
}
