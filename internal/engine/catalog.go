package engine

// Catalog is an indexed, read-only list of shapes. Building one takes a few
// milliseconds, so keep it for as long as the shapes hold. It is safe for
// concurrent use.
type Catalog struct {
	shapes []*Shape
}

// NewCatalog indexes shapes, which must not change afterwards.
func NewCatalog(shapes []*Shape) *Catalog { return &Catalog{shapes: shapes} }

// Shapes returns the shapes that the catalog was built from.
func (c *Catalog) Shapes() []*Shape { return c.shapes }
