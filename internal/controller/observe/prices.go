package observe

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/utils/clock"

	"github.com/dovetail/dovetail/internal/aws/inventory"
	"github.com/dovetail/dovetail/internal/aws/sdk"
	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/controller/options"
)

const (
	pricesEvery = time.Hour
	// priceWait bounds the wait for a Pricing API that is out of reach.
	priceWait = 30 * time.Second
)

// Prices keeps the account's instance types and prices current.
type Prices struct {
	store      *inventory.Store
	pricingAPI bool
	clock      clock.Clock
	log        *slog.Logger
}

// LoadPrices fails only if EC2 will not list its instance types. Prices fall back as the controller's do.
func LoadPrices(ctx context.Context, config aws.Config, o *options.Options, clock clock.Clock, log *slog.Logger) (*Prices, error) {
	fallback, err := data.Load(o.CatalogFile)
	if err != nil {
		return nil, err
	}
	p := &Prices{
		store:      inventory.NewStore(config, sdk.NewEC2(config), clock, fallback),
		pricingAPI: !o.IsolatedVPC && inventory.HasPricingAPI(config.Region), clock: clock, log: log,
	}
	if err := p.store.RefreshTypes(ctx); err != nil {
		return nil, err
	}
	p.report(ctx, p.refreshPrices(ctx))
	return p, nil
}

// Catalog returns what is known now.
func (p *Prices) Catalog() *data.Catalog { return p.store.Region().Source() }

// Start refreshes until ctx ends.
func (p *Prices) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.clock.After(pricesEvery):
			p.report(ctx, errors.Join(p.store.RefreshTypes(ctx), p.refreshPrices(ctx)))
		}
	}
}

func (p *Prices) refreshPrices(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, priceWait)
	defer cancel()
	err := p.store.RefreshSpot(ctx)
	if p.pricingAPI {
		err = errors.Join(err, p.store.RefreshOnDemand(ctx))
	}
	return err
}

func (p *Prices) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		p.log.ErrorContext(ctx, "going on with older prices", "retryIn", pricesEvery.String(), "error", err)
	}
}
