//! The OpenAPI document. Its schemas are derived from the types that the routes take and give.

use crate::problem::{self, Problem};
use crate::session::{REASON_HEADER, TENANT_HEADER};
use axum::http::Method;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use shredlog::access::Grant;

const PROBLEMS: [(u16, &str); 11] = [
    (400, "The request is wrong."),
    (401, "There is no valid credential."),
    (403, "The credential lacks a grant."),
    (404, "There is no such thing."),
    (408, "The body came too slowly."),
    (409, "It is held, in conflict or otherwise refused. Nothing was changed."),
    (410, "The data, or the whole tenant, was erased."),
    (413, "The body is too long."),
    (429, "The tenant's quota is used up."),
    (500, "Data or keys are not as they were left."),
    (503, "A backend is unavailable, the instance is busy, or an erasure is incomplete."),
];

pub(crate) struct Document {
    paths: Value,
    schemas: SchemaGenerator,
}

/// One route's part of the document.
pub(crate) struct Operation<'a> {
    json: &'a mut Value,
    schemas: &'a mut SchemaGenerator,
}

impl Document {
    pub(crate) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { paths: json!({}), schemas: settings.into_generator() }
    }

    pub(crate) fn operation(
        &mut self,
        method: &Method,
        path: &str,
        summary: &str,
    ) -> Operation<'_> {
        let words = path.trim_start_matches("/v1").split(|c: char| !c.is_ascii_alphanumeric());
        let id = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let json = &mut self.paths[path][method.as_str().to_lowercase()];
        *json = json!({ "operationId": id, "summary": summary, "parameters": [], "responses": {} });
        Operation { json, schemas: &mut self.schemas }
    }

    pub(crate) fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "shredlog",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "Records that never change and can still be forgotten. Names travel in \
                    bodies and headers, never in URLs, so most reads are POST requests.",
            },
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        })
    }
}

impl Operation<'_> {
    pub(crate) fn needs(&mut self, grant: Grant) {
        self.json["security"] = json!([{ "token": [] }]);
        self.json["x-grant"] = grant.as_str().into();
        self.json["description"] = format!("It needs the grant `{grant}`.").into();
        self.header(TENANT_HEADER, "Another tenant, percent-encoded. It needs `other-tenants`.");
        self.header(REASON_HEADER, "Why, percent-encoded. That tenant's ledger keeps it for good.");
        PROBLEMS.into_iter().for_each(|(status, when)| self.fails(status, when));
    }

    pub(crate) fn is_probe(&mut self) {
        self.json["security"] = json!([]);
        self.gives(200, "Yes.", "application/json", json!({ "type": "object" }));
        self.fails(503, "No.");
    }

    pub(crate) fn header(&mut self, name: &str, description: &str) {
        let schema = json!({ "type": "string" });
        self.add(
            json!({ "name": name, "in": "header", "description": description, "schema": schema }),
        );
    }

    pub(crate) fn requires<T: JsonSchema>(&mut self, name: &str, place: &str, description: &str) {
        let schema = self.schemas.subschema_for::<T>();
        self.add(json!({
            "name": name, "in": place, "required": true, "description": description, "schema": schema,
        }));
    }

    fn add(&mut self, parameter: Value) {
        self.json["parameters"].as_array_mut().expect("it starts as one").push(parameter);
    }

    pub(crate) fn takes(&mut self, media_type: &str, schema: Value, is_required: bool) {
        self.json["requestBody"] =
            json!({ "required": is_required, "content": { media_type: { "schema": schema } } });
    }

    pub(crate) fn takes_json<T: JsonSchema>(&mut self) {
        let schema = self.schemas.subschema_for::<T>();
        self.takes("application/json", schema.into(), true);
        self.fails(415, "The body is not declared as JSON.");
    }

    pub(crate) fn gives(&mut self, status: u16, when: &str, media_type: &str, schema: Value) {
        self.json["responses"][status.to_string()] =
            json!({ "description": when, "content": { media_type: { "schema": schema } } });
    }

    pub(crate) fn gives_json<T: JsonSchema>(&mut self, status: u16, when: &str) {
        let schema = self.schemas.subschema_for::<T>();
        self.gives(status, when, "application/json", schema.into());
    }

    pub(crate) fn fails(&mut self, status: u16, when: &str) {
        let schema = self.schemas.subschema_for::<Problem>();
        self.gives(status, when, problem::MEDIA_TYPE, schema.into());
    }
}
