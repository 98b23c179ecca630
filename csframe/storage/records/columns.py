"""The records of a schema, and of a plugin's view of its features."""

RECORDS = {
    "schema": "csframe.columns.schema:Schema",
    "category-column": "csframe.columns.category:Category",
    "date-column": "csframe.columns.date:Date",
    "duration-column": "csframe.columns.duration:Duration",
    "exact-category-column": "csframe.columns.released:ExactCategory",
    "number-column": "csframe.columns.number:Number",
    "ordered-column": "csframe.columns.ordered:Ordered",
    "quantity-column": "csframe.columns.released:Quantity",
    "seconds-column": "csframe.columns.released:Seconds",
    "text-column": "csframe.columns.text:Text",
    "text-encoding": "csframe.columns.text:Encoding",
    "vector-column": "csframe.columns.vector:Vector",
    "target-encoding": "csframe.backends.views:TargetEncoding",
    "viewed": "csframe.backends.views:Viewed",
}

RETIRED = {"encoder": "csframe.columns.released:schema"}
